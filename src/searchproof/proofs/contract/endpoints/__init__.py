"""Who answers a suite: a function, a port, a deploy or a target."""
