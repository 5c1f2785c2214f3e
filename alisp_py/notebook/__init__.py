"""Support for Jupyter and IPython, which `%load_ext alisp_py` turns on."""
