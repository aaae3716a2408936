"""The search that RobustDA runs on wide tables and spectra. It ends in one linear rule."""
