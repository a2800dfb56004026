"""The questions that the API answers, one a file, and the results that it returns."""
