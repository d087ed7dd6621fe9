"""An owner's return and an urgent job, played in the lab from the files in deploy/examples."""
