"""Plot functions shared by the explorers and the notebooks, exported by `fpwb.views`."""
