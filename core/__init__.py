"""What every other part shares: errors, the home folder, time, text sanitisers and the table of sites."""
