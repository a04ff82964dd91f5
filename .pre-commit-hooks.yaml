- id: regate-fmt
  name: regate fmt
  description: Format the Rego files that changed.
  entry: regate fmt --write
  language: python
  files: \.rego$

# A policy spans files, so these two are given a folder. Name yours in `args`.
- id: regate-check
  name: regate check
  description: Check the policy for errors and traps.
  entry: regate check
  args: [.]
  language: python
  files: \.(rego|json|ya?ml|manifest)$
  pass_filenames: false

- id: regate-test
  name: regate test
  description: Run the policy's tests.
  entry: regate test
  args: [.]
  language: python
  files: \.(rego|json|ya?ml|manifest)$
  pass_filenames: false
