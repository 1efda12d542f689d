# conda env create -f environment.yml, from the clone's root
name: speechlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pip
  - pip:
      - -r requirements.txt
      - -e .
