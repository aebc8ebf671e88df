"""Public test data with known answers. It lives outside the repository and is read in place."""

import os
from pathlib import Path

from tests.support.paths import ROOT
from tests.support.tools import Missing

FOLDER_VARIABLE = "VALIDATOR_CORPORA"


def corpora_folder() -> Path:
    folder = (ROOT / (os.environ.get(FOLDER_VARIABLE) or "../shared/corpora")).resolve()
    if not folder.is_dir():
        raise Missing("the public test corpora", f"set {FOLDER_VARIABLE} to their folder")
    return folder
