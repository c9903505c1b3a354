cargo build --locked
pytest --quiet tests/test_docs.py
