load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "search",
    test_deps = ["//postgres/testing"],
    deps = [
        "//proto:searcher",
        "//verifier/steer",
        "//verifier/triage",
    ],
)
