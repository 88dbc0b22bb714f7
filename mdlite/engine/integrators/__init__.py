"""What moves the atoms and the box: leap-frog, thermostats, barostats and minimisers."""
