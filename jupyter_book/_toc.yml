format: jb-book
root: index
parts:
  - caption: Start here
    chapters:
      - file: installing
      - file: pipeline
      - file: your_own_data
      - file: study
      - file: report
        title: An example report
  - caption: The paper, rebuilt
    chapters:
      - file: figures
      - file: methods
      - file: problems
      - file: integration
      - file: partial
      - file: modalities
      - file: scorecard
  - caption: Beyond the paper
    chapters:
      - file: harder
      - file: absent_samples
      - file: keep_or_drop
      - file: embeddings
      - file: consensus
      - file: real_data
      - file: speed
      - file: guide
      - file: benchmark
  - caption: Look it up
    chapters:
      - file: input-formats
      - file: choosing-a-method
      - file: coming-from-r
      - file: reading-the-report
      - file: command-line
      - file: saved-results
      - file: single-cell
      - file: running-on-a-cluster
      - file: adding-a-method
      - file: api
