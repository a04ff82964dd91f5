"""From analysed rules to procedures: lists of the simple steps that `steps` defines."""
