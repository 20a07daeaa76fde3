"""What verified cells show: those whose true label somebody has checked."""
