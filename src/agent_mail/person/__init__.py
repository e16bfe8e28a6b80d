"""What needs a person, and the ways in which they see it: alerts, the log, the phone and the dashboards."""
