project_name: Shop
