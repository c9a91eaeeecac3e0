load("//bazel:folder.bzl", "cc_folder")

cc_folder(
    name = "probe",
    copts = ["-O0"],
    test_deps = ["//profiles"],
    deps = [
        "//verifier/generate",
        "//verifier/trial",
        "//verifier/verdict",
    ],
)
