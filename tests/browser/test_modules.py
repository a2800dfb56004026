"""The browser's modules mean what they would mean if a server sent them one by one."""

import pytest

from treeexplore import scripts

MODULES = {
    "counter": 'const own = "</script>";\nexport let n = 0;\nexport const add = () => n++;\n'
    "export default own;\n",
    "again": 'export { add as plus } from "./counter.js";\n',
    "effect": 'import { add } from "./counter.js";\nconst own = 1;\nif (own) add();\n',
    "main": 'import "./effect.js";\nimport {\n  plus as more,\n} from "./again.js";\n'
    'import text, * as counter from "./counter.js";\n'
    "const own = 'from \"./absent.js\"';\nmore();\n",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    texts = {**MODULES, "link": (scripts.FOLDER / "link.js").read_text()}
    for name, text in texts.items():
        (tmp_path / f"{name}.js").write_text(text)
    monkeypatch.setattr(scripts, "FOLDER", tmp_path)
    return tmp_path


def test_aliases_private_names_and_shared_state(page, folder):
    code = scripts.script("main", "window.found = [own, text, counter.n];")
    (folder / "page.html").write_text(f'<script type="module">{code}</script>')
    page.goto((folder / "page.html").as_uri())
    found = page.wait_for_function("window.found").json_value()
    assert found == ['from "./absent.js"', "</script>", 2]
