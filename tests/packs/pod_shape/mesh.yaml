metadata:
  annotations: {mesh.example.com/injected: "true"}
spec:
  initContainers:
    - {name: mesh-init, image: example.com/mesh-init:5}
    - name: "*"
  containers:
    - name: "*"
      volumeMounts: [{name: mesh, mountPath: /mesh}]
    - {name: proxy, image: example.com/proxy:5}
  volumes:
    - {name: mesh, emptyDir: {}}
