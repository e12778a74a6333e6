"""A guard with every rule for deletes in `enforce`, and a user for each tool."""

ACCOUNTS = {
    "argocd": ("argocd", "argocd-application-controller"),
    "flux": ("flux-system", "kustomize-controller"),
    **{tool: ("ci", tool) for tool in ("crossplane", "helm", "pulumi", "terraform")},
}


def user_of(tool):
    return "system:serviceaccount:{}:{}".format(*ACCOUNTS[tool])


STRICT = {
    "deletes": {"foreign": "enforce", "shared": "enforce"},
    "tools": {tool: {"users": [user_of(tool)]} for tool, (namespace, _) in ACCOUNTS.items() if namespace == "ci"},
}
