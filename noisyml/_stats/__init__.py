"""Statistics that know nothing of labels: one regression, binomial intervals and a weighted sample."""
