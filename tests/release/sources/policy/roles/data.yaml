members: {ada: editor, bob: viewer}
