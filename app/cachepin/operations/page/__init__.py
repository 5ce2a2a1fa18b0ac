"""A report as one page to send. `content` reads what it says, `chart` draws its days, and `html` writes it."""
