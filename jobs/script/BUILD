load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "script",
    copts = ["-O0"],
    test_deps = ["//postgres/testing"],
    deps = [
        "//postgres/scripts",
        "//postgres/sql",
        "//verifier/triage",
        "//verifier/verdict",
        "@conda//:re2",
    ],
)
