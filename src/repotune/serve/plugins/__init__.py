"""What the language server does for our own plugins, so that they need only draw and report."""
