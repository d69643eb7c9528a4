title: mmcd
author: the mmcd contributors
copyright: "2027"
execute:
  # papermill has run the notebooks. Jupyter Book's cache would miss a change in the package.
  execute_notebooks: "off"
parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]
  myst_dmath_double_inline: false
html:
  home_page_in_navbar: true
latex:
  use_jupyterbook_latex: false
sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon]
  local_extensions:
    property_docstrings: _extensions
  recursive_update: true
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    default_role: literal
    html_theme_options:
      # Any item here adds a second header, whose hidden buttons take the menus' click handlers.
      navbar_persistent: []
    myst_heading_anchors: 3
    napoleon_google_docstring: false
    napoleon_use_ivar: true
    napoleon_use_param: false
    napoleon_use_rtype: false
    nb_code_prompt_hide: Hide the code
    nb_code_prompt_show: Show the code
    nb_merge_streams: true
    # Links in computed prose are then resolved and checked, like any other.
    nb_render_markdown_format: myst
    # Without it, the underscore that ends a name such as labels_ is read as a link and dropped.
    strip_signature_backslash: true
    toc_object_entries_show_parents: hide
