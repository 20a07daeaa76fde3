"""Rates from verified cells: those whose true label somebody has checked."""
