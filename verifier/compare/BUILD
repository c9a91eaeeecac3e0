load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "compare",
    test_deps = [
        "//profiles",
        "@conda//:rapidcheck",
    ],
    deps = [
        "//verifier/corpus",
        "//verifier/trial",
        "@conda//:re2",
    ],
)
