"""The review page: a local web server on which a person checks the rows of an audit."""
