load("//bazel:folder.bzl", "cc_folder")

# The command line finds the files to send by the same rules.
cc_folder(
    name = "scripts",
    also_for = ["clients"],
    copts = ["-O0"],
    deps = [
        "//postgres/source",
        "//postgres/sql",
        "@conda//:re2",
    ],
)
