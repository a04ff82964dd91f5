members:
  ada: [editor]
  bob: [viewer]

grants:
  editor:
    - resource: reports/*
      actions: [read, write]
  viewer:
    - resource: reports/*
      actions: [read]
