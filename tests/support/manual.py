"""Follows a page of the manual as a reader would, and checks that each command prints what the page shows.

A code block is saved as a file if its first line is a comment with the file's name, or if the sentence before it ends
with that name and a colon. In a `console` block, a line that starts with `$` is a command, and the lines after it are
its output, in which `...` stands for any text. Other blocks are not run.
"""

import io
import os
import re
import runpy
import shlex
from contextlib import redirect_stdout

from typer.testing import CliRunner

from tests.support.paths import ROOT
from tests.support.revisions import Repo
from validator.cli.main import app

_BLOCK = re.compile(r"(?:`([\w/.-]+\.\w+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_FILE_COMMENT = re.compile(r"(?:#|--) (\S+\.(?:yaml|sql|py))\n")
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
_COMMIT = re.compile(r"\([0-9a-f]{7}\)")


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


class Reader:
    """Works in `folder`, which must be the current one.

    `names` gives the real text for each word of the page that has to differ, such as a broker's address. `start` is the
    fixture `start_validator`, for the commands that run until they are stopped. `settle` is called before each command,
    since a test types faster than any reader.
    """

    def __init__(self, folder, names=None, start=None, settle=lambda: None):
        self.repo = Repo(folder)
        self.names = names or {}
        self.running = []
        self._start = start
        self._settle = settle

    def follow(self, text):
        """Saves the text's files and runs its commands, in order. Returns how many commands there were."""
        commands = 0
        for introduced, language, body in _BLOCK.findall(text):
            comment = _FILE_COMMENT.match(body)
            if language == "console":
                for command, shown in _COMMAND.findall(body):
                    self.run(command, shown)
                    commands += 1
            elif name := comment[1] if comment else introduced:
                self.repo.write({name: self.real(body)})
        return commands

    def real(self, text):
        for written, real in self.names.items():
            text = re.sub(rf"\b{re.escape(written)}\b", real, text)
        return text

    def run(self, command, shown=""):
        """Runs one command, and fails unless it prints `shown`."""
        self._settle()
        code, printed = self._run(*shlex.split(self.real(command).replace("\\\n", ""), comments=True))
        for written, real in self.names.items():
            printed = printed.replace(real, written)
        report = f"$ {command}\n{printed}(exit code {code})"
        # The exit code 1 reports a finding, which the page must then show.
        assert code == 0 or (code == 1 and shown.strip()), report
        expected = ".*".join(re.escape(part) for part in self._comparable(shown).split("..."))
        assert re.fullmatch(expected, self._comparable(printed), re.DOTALL), report

    def _run(self, program, *arguments):
        if program == "git":
            return 0, self.repo.git(*arguments)
        if program == "python":
            with redirect_stdout(io.StringIO()) as printed:
                runpy.run_path(*arguments)
            return 0, printed.getvalue()
        assert program == "validator"
        if arguments[0] in ("run", "console") and "--exit-at-end" not in arguments:
            self.running.append(self._start(*arguments, cwd=self.repo.root))
            return 0, ""
        variables = {name: None for name in os.environ if name.startswith(("VALIDATOR_", "FORCE_COLOR"))}
        # Real names are longer than the page's, and must not make a line wrap.
        variables["COLUMNS"] = "200" if self.names else "120"
        result = CliRunner().invoke(app, arguments, catch_exceptions=False, env=variables)
        return result.exit_code, result.stdout if result.exit_code < 2 else result.output

    def _comparable(self, output):
        """Leaves out what differs between runs: a commit's id, and the padding of columns that hold a real name."""
        output = _COMMIT.sub("(commit)", output).strip()
        return re.sub(" +", " ", output) if self.names else output
