- id: dreamcheck
  name: dreamcheck
  description: Check that agent instruction files are still true of the code.
  entry: dreamcheck check --repo-only
  language: python
  # A note goes stale when other files change, so it runs on every commit, on all notes.
  always_run: true
  pass_filenames: false
