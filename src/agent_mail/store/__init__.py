"""All SQL. Functions take a connection and `now`; none prints, exits or reads the environment."""
