"""A MkDocs hook: the files outside docs/ that pages link to join the site.

So one link works both in a checkout and on the site, where the build fails if its file is gone.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent


def on_files(files, config):
    pages = (page.content_string for page in files.documentation_pages())
    for name in {"CHANGELOG.md", *re.findall(r"\]\(\.\./([^)#]+)", "".join(pages))}:
        if (ROOT / name).is_file():
            files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))


def on_page_markdown(markdown, **_):
    return markdown.replace("](../", "](").replace("](docs/", "](")
