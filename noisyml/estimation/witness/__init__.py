"""The classifier is the only witness against a label. This is what is known of how far it can be trusted."""
