"""A MkDocs hook that lays the site out as the repository is, so that the same links work in both."""

from pathlib import Path

from mkdocs.structure.files import File, Files

_SHOWN = ["*.md", "LICENSE", "docs/**/*.md", "docs/images/*", "reports/**/*", "stan/**/*", "examples/*"]
_LINKED = ["experiments/*.*", "tests/fixtures/*.stan", "bnnstan/data/CREDITS.md"]


def on_files(files, config):
    root = Path(config.config_file_path).parent
    theme = [file for file in files if Path(file.src_dir) != Path(config.docs_dir)]
    paths = [path for pattern in _SHOWN + _LINKED for path in sorted(root.glob(pattern)) if path.is_file()]
    own = [File(path.relative_to(root).as_posix(), str(root), config.site_dir, False) for path in paths]
    return Files(theme + own)
