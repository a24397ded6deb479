"""Corrects what griffe, which reads the API for mkdocstrings, finds in the imported package."""

import sys

import griffe


class CompiledModules(griffe.Extension):
    """The core's modules are linked into one file, so griffe cannot find them on disk."""

    def on_package(self, *, pkg, loader, **_):
        for path in sorted(name for name in sys.modules if name.startswith("gangsched._core.")):
            *folders, name = path.split(".")[1:]
            parent = pkg
            for folder in folders:
                if folder not in parent.members:
                    parent.set_member(folder, griffe.Module(folder))
                parent = parent[folder]
            module = griffe.inspect(
                name,
                parent=parent,
                docstring_parser=loader.docstring_parser,
                docstring_options=loader.docstring_options,
            )
            parent.set_member(name, module)


class PlainValues(griffe.Extension):
    """A value such as a tuple has only its type's docstring, which says nothing about the attribute."""

    def on_attribute_instance(self, *, node, attr, **_):
        if node.obj.__doc__ == type(node.obj).__doc__:
            attr.docstring = None
