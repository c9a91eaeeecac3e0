load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "repro",
    copts = ["-O0"],
    deps = [
        "//postgres/sql",
        "//verifier/trial",
    ],
)
