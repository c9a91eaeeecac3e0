load("//bazel:folder.bzl", "cc_folder")

# The command line uploads the patches of a folder by the same rules.
cc_folder(
    name = "patch",
    also_for = ["clients"],
    copts = ["-O0"],
    test_deps = [
        "//base/testing",
        "//postgres/testing",
    ],
    deps = [
        "//postgres/source",
        "//proto:target",
        "@conda//:crypto",
        "@conda//:poco_net",
        "@conda//:re2",
    ],
)
