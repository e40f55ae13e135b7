# conda env create -f environment.yml && conda activate fpwb, from this directory.
# The packages are those of pyproject.toml, which tests/test_setup.py checks. The minimum versions are stated
# there: where conda-forge lags behind one, the final `-e .` upgrades that package with pip.
name: fpwb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - anywidget
  - beautifulsoup4
  - contourpy
  - filelock
  - ipython
  - ipywidgets
  - jinja2
  - joblib
  - jupyterlab
  - lazy-loader
  - matplotlib-base
  - numba
  - nbformat
  - numpy
  - pandas
  - pillow
  - scikit-image
  - scikit-learn
  - scipy
  - threadpoolctl
  - tifffile
  - tqdm
  - traitlets
  # For the tests
  - hypothesis
  - mypy
  - nbval
  - psutil
  - pytest
  - pytest-xdist
  - ruff
  - pip
  - pip:
      # conda-forge's OpenCV brings Qt and FFmpeg with it, and its playwright is not the Python package.
      - opencv-python-headless
      - pi-heif
      - pypdfium2
      - playwright
      - -e .
