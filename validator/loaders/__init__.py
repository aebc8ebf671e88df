"""Loads contracts from files into the model in `validator.contract`.

Start at `load_contract` in contract_file.py, or at `load_histories` in folder.py. native/ reads our own format, and
odcs/ rewrites ODCS in it. json_schema/, avro.py and protobuf/ read source schemas. All of them get their files through
sources.py.
"""
