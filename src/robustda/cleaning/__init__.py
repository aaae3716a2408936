"""What is dirt: one verdict on cells, rows and clumps, for every kind of rule."""
