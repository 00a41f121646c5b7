"""One process answers all of a user's editors. This is how it is found and spoken to, which takes few imports."""
