"""The likelihood of tags: rates from anchors or from votes, and what Bayes' rule makes of them."""
