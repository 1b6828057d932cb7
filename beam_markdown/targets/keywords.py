"""What the keyword indexes of SQLite and PostgreSQL, and the questions put to them, agree on."""

# These scripts put no spaces between words, so each of their characters is indexed as a word.
UNSPACED = r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff]"
