"""The method, as pure functions of raw samples: estimates, verdicts and when to stop."""
