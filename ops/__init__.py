"""Tools for operators: status, the doctor, metrics, backups and the private Redis."""
