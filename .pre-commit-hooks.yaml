- id: context-report
  name: context-report
  description: Measure agent plugins, skills, hooks or instruction files, and hold them to a policy.
  entry: context-report check
  args: [.]
  language: python
  pass_filenames: false
  always_run: true
