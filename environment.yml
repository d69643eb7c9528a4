name: mmcd
channels:
  - conda-forge
dependencies:
  # As in .python-version: graph-tool and h5py have no build for 3.15.
  - python=3.14
  # PyPI lacks it. The full package adds only drawing, and its build can need AVX-512.
  - graph-tool-base>=2.98
  - pip
  - pip:
      - -e .[all,dev]
