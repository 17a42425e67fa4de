"""The ways in which a fit looks for an acceptor. `learner.STRATEGIES` puts them in order."""
