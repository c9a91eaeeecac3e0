load("//bazel:folder.bzl", "cc_folder")

genrule(
    name = "embed",
    srcs = glob(["*.templates"]),
    outs = ["templates.inc"],
    cmd = "for f in $(SRCS); do printf '{\"%s\", R\"templates(%s)templates\"},\\n' $${f##*/} \"$$(cat $$f)\"; done >$@",
)

cc_folder(
    name = "statements",
    copts = ["-O0"],
    generated = ["templates.inc"],
    test_deps = [
        "//base/testing",
        "//profiles",
    ],
    deps = [
        "//profiles:profile",
        "//verifier/scenario",
    ],
)
