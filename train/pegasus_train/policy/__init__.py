"""A policy that acts from Pegasus tokens: the worked example of an agent."""
