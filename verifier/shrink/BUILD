load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "shrink",
    test_deps = [
        "//base/testing",
        "//profiles",
        "//verifier/repro",
    ],
    deps = [
        "//verifier/generate",
        "//verifier/trial",
    ],
)
