"""A folder of C++ as one library, with its tests."""

load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

# Dependencies point one way. For each top folder, the others that may use it.
_USERS = {
    "base": ["clients", "jobs", "postgres", "profiles", "report", "server", "verifier"],
    "clients": [],
    "jobs": ["server"],
    "postgres": ["jobs", "profiles", "verifier"],
    "report": ["clients", "server"],
    "server": [],
    "verifier": ["jobs"],
}

def _joined(name, sources):
    """Returns one file for each folder of `sources`, which includes them all.

    Most of a file's time goes to the templates that it shares with its neighbours, so this halves
    the build. The price is that the files of a folder cannot use one private name.
    """
    folders = {}
    for source in sources:
        folders.setdefault(source.rpartition("/")[0], []).append(native.package_name() + "/" + source)
    outputs = []
    for folder, files in folders.items():
        unit = "_".join([name] + ([folder] if folder else []) + ["joined"])
        native.genrule(
            name = unit,
            outs = [unit + ".cc"],
            cmd = "printf '#include \"%s\"\\n' " + " ".join(files) + " >$@",
        )
        outputs.append(unit + ".cc")
    return outputs

def cc_folder(name, deps, also_for = [], apart = [], test_deps = [], generated = [], **kwargs):
    """Defines the library `name` from all files below the folder, and `test` if it has tests.

    Args:
      name: the folder's name.
      deps: what the library needs.
      also_for: top folders that may use it, as an exception.
      apart: files that other targets take, such as programs.
      test_deps: what else the tests need.
      generated: files that other rules make, and that the sources include.
      **kwargs: passed to the library.
    """
    top = native.package_name().split("/")[0]
    sources = native.glob(["**/*.cc"], exclude = ["**/*_test.cc"] + apart, allow_empty = True)
    cc_library(
        name = name,
        srcs = _joined(name, sources),
        textual_hdrs = sources + generated,
        hdrs = native.glob(["**/*.h"], allow_empty = True),
        visibility = ["//%s:__subpackages__" % user for user in [top] + _USERS[top] + also_for],
        deps = deps,
        **kwargs
    )
    tests = native.glob(["**/*_test.cc"], exclude = apart, allow_empty = True)
    if tests:
        cc_test(
            name = "test",
            size = "large",
            srcs = tests,
            copts = ["-O0"],
            data = native.glob(["**/testdata/*"], allow_empty = True),
            deps = [name, "@conda//:gtest_main"] + test_deps,
        )
