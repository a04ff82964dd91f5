spec:
  containers:
    - {name: proxy, image: registry.example.com/proxy:5}
