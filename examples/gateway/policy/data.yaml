issuer: https://login.example.com
audience: demo-api

# The methods that each role may use on each resource.
roles:
  viewer:
    orders: [GET, HEAD]
  editor:
    orders: [GET, HEAD, POST, PUT]
  admin:
    orders: [GET, HEAD, POST, PUT, DELETE]
    members: [GET, HEAD, POST, DELETE]
